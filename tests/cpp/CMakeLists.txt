find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(stoker_tests ${sources})
target_link_libraries(stoker_tests PRIVATE stoker_load GTest::gtest_main)
include(GoogleTest)
gtest_discover_tests(stoker_tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
